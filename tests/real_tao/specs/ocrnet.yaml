results_dir: "@RESULTS@"
model:
  TPS: false
  feature_channel: 64
  hidden_size: 16
dataset:
  train_dataset_dir: ["@DATA@/words/train"]
  train_gt_file: "@DATA@/words/train.txt"
  val_dataset_dir: "@DATA@/words/val"
  val_gt_file: "@DATA@/words/val.txt"
  character_list_file: "@DATA@/words/characters.txt"
  batch_size: 4
  workers: 0
train:
  num_epochs: 4
  checkpoint_interval: 1
  validation_interval: 1
  optim:
    lr: 0.1
