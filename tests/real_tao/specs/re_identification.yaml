results_dir: "@RESULTS@"
model:
  backbone: resnet_18
  pretrain_choice: ""
  input_width: 32
  input_height: 32
  feat_dim: 512
dataset:
  train_dataset_dir: "@DATA@/people/train"
  test_dataset_dir: "@DATA@/people/val"
  query_dataset_dir: "@DATA@/people/query"
  num_classes: 4
  num_instances: 1
  batch_size: 4
  val_batch_size: 4
  num_workers: 0
re_ranking:
  re_ranking: false
train:
  num_epochs: 4
  checkpoint_interval: 1
  validation_interval: 1
  optim:
    base_lr: 0.0004
