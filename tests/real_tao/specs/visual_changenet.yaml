results_dir: "@RESULTS@"
task: segment
model:
  backbone:
    type: fan_tiny_8_p4_hybrid
dataset:
  segment:
    root_dir: "@DATA@/changes"
    data_name: LEVIR-CD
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
    lr: 0.0002
