train:
  batch_size_per_gpu: 16
  num_epochs: 4
