# @package _global_
# BTN-Kernels (Kilic and Batselier, 2025). Its published code leaves the cross terms out of the
# second moment. On the wide classification tables that prunes nothing and takes far longer.
defaults:
  - btn_exact
  - _self_

model:
  second_moment: {regression: published, classification: exact}
