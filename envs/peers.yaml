# The R packages that the `speed` target compares with: conda env create --prefix .peers --file envs/peers.yaml
channels: [conda-forge]
dependencies:
  - r-base=4.4
  - r-mixsqp=0.3_54
  - r-nimble=1.4.1
