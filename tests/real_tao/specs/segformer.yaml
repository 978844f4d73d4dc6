results_dir: "@RESULTS@"
model:
  backbone:
    type: mit_b0
dataset:
  segment:
    root_dir: "@DATA@/masks"
    label_transform: norm
    num_classes: 2
    img_size: 32
    batch_size: 4
    workers: 0
train:
  num_epochs: 4
  checkpoint_interval: 1
  validation_interval: 1
  tensorboard:
    enabled: false
  optim:
    lr: 0.0001
    policy: linear
