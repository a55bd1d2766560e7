# The R packages that the studies compare with: conda env create --prefix .peers --file envs/peers.yaml
channels: [conda-forge]
dependencies:
  - r-base=4.4
  - r-ashr=2.2_63
  - r-mixsqp=0.3_54
  - r-nimble=1.4.1
  - r-mashr=0.2.79
  - r-metafor=4.8_0
