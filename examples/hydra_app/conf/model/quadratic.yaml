degree: 2
