results_dir: "@RESULTS@"
model:
  arch: vit-deit-small/16  # the smallest that release 7.3 can build and run
  frozen_stages: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]
  mask_head_hidden_channel: 16
  mask_head_out_channel: 16
dataset:
  train_ann_path: "@DATA@/coco/train.json"
  train_img_dir: "@DATA@/coco/train"
  val_ann_path: "@DATA@/coco/val.json"
  val_img_dir: "@DATA@/coco/val"
  crop_size: 32
  num_workers_per_gpu: 0
train:
  num_epochs: 4
  checkpoint_interval: 1
  validation_interval: 1
  batch_size: 4
  lr: 0.00001  # TAO multiplies it by the batch
  min_lr_rate: 1.0  # a flat schedule, since mal's optimizer keeps no base rate
  warmup_epochs: 0
  use_amp: false
  crf_num_iter: 1
