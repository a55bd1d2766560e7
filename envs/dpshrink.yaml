# What jobs need under `snakemake --sdm conda`.
channels: [conda-forge]
dependencies:
  - python=3.12
  - chardet=7.4.3
  - clarabel=0.11.1
  - cvxpy-base=1.9.2
  - matplotlib-base=3.11.2
  - numba=0.68.0
  - numpy=2.4.6
  - pandas=3.0.6
  - platformdirs=4
  - psutil=7
  - pyarrow=25.0.0
  - pydantic=2.14.1
  - python-calamine=0.6.1
  - scipy=1.17.1
  - xlsxwriter=3.2.9
