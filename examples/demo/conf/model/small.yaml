layers: [128]
