results_dir: "@RESULTS@"
model:
  backbone: resnet_50
  train_backbone: false
  num_feature_levels: 2
  return_interm_indices: [1, 2]
  enc_layers: 1
  dec_layers: 1
  dim_feedforward: 32
  num_queries: 40  # it picks 100 of queries x classes
  num_select: 10
dataset:
  train_data_sources:
    - image_dir: "@DATA@/coco/train"
      json_file: "@DATA@/coco/train.json"
  val_data_sources:
    - image_dir: "@DATA@/coco/val"
      json_file: "@DATA@/coco/val.json"
  num_classes: 3
  batch_size: 4
  workers: 0
  augmentation:
    scales: [64]
    train_random_resize: [64]
    train_random_crop_min: 48
    train_random_crop_max: 64
    random_resize_max_size: 64
    test_random_resize: 64
train:
  num_epochs: 4
  checkpoint_interval: 1
  validation_interval: 1
  optim:
    lr: 0.0002
    lr_backbone: 0.00002
