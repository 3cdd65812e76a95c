degree: 3
