results_dir: "@RESULTS@"
model:
  model_type: ST-GCN
  graph_layout: openpose
dataset:
  train_dataset:
    data_path: "@DATA@/poses/train.npy"
    label_path: "@DATA@/poses/train.pkl"
  val_dataset:
    data_path: "@DATA@/poses/val.npy"
    label_path: "@DATA@/poses/val.pkl"
  num_classes: 2
  label_map: {sitting: 0, walking: 1}
  batch_size: 4
  num_workers: 0
train:
  num_epochs: 4
  checkpoint_interval: 1
  validation_interval: 1
  optim:
    lr: 0.01
