// NCCL's header includes CUDA's 16-bit and 8-bit types and never names them. They would need one more of NVIDIA's
// wheels, so their guards are set here.
#pragma once

#define __CUDA_FP16_H__
#define __CUDA_BF16_H__
#define __CUDA_FP8_H__
#include <nccl.h>
