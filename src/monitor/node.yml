# For npm, which fetches the page's chart library. uplot.cmake installs it.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - nodejs=22
