results_dir: "@RESULTS@"
model:
  model_type: rgb
  backbone: resnet_18
  input_type: 2d
  sample_strategy: consecutive
  rgb_seq_length: 2
  input_width: 64
  input_height: 64
dataset:
  train_dataset_dir: "@DATA@/clips/train"
  val_dataset_dir: "@DATA@/clips/val"
  label_map: {cat: 0, dog: 1}
  batch_size: 4
  workers: 0
train:
  num_epochs: 4
  checkpoint_interval: 1
  validation_interval: 1
  optim:
    lr: 0.001
