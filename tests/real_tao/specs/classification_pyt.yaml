results_dir: "@RESULTS@"
model:
  backbone:
    type: efficientvit_b0
  head:
    topk: [1]
dataset:
  root_dir: "@DATA@/classes"
  train_dataset:
    images_dir: "@DATA@/classes/train"
  val_dataset:
    images_dir: "@DATA@/classes/val"
  num_classes: 2
  img_size: 64
  batch_size: 4
  workers: 0
train:
  num_epochs: 4
  checkpoint_interval: 1
  validation_interval: 1
  optim:
    lr: 0.001
    policy: cosine
    warmup_epochs: 0
