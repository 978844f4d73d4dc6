results_dir: '@RESULTS@'
num_gpus: 1
data_format: channels_last
dataset:
  train_dataset_path: "@DATA@/folders/train"
  val_dataset_path: "@DATA@/folders/val"
  preprocess_mode: 'torch'
  num_classes: 2
train:
  checkpoint: ''
  batch_size_per_gpu: 8
  num_epochs: 4
  n_workers: 1
  optim_config:
    optimizer: 'sgd'
  lr_config:
    scheduler: 'cosine'
    learning_rate: 0.005
    soft_start: 0.05
model:
  backbone: 'resnet_10'
  input_width: 32
  input_height: 32
  input_channels: 3
