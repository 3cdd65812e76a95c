layers: [512, 512]
