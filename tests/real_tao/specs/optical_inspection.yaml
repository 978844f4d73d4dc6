results_dir: "@RESULTS@"
model:
  model_type: Siamese_3
  model_backbone: custom
dataset:
  train_dataset:
    csv_path: "@DATA@/boards/train.csv"
    images_dir: "@DATA@/boards"
  validation_dataset:
    csv_path: "@DATA@/boards/val.csv"
    images_dir: "@DATA@/boards"
  image_ext: .jpg
  num_input: 1
  input_map: {SolderLight: 0}
  concat_type: linear
  image_width: 32
  image_height: 32
  batch_size: 4
  workers: 0
train:
  num_epochs: 4
  checkpoint_interval: 1
  validation_interval: 1
  optim:
    lr: 0.0005
