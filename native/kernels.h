#pragma once

#include "attention.h"
#include "convolution.h"
#include "elementwise.h"
#include "layer_norm.h"
#include "matmul.h"
#include "pooling.h"
#include "reduction.h"

/** In the order of `KERNELS` in src/backends/cpu/kernel.ts. */
constexpr void (*KERNELS[])(Call&) = {
    map,
    update,
    joinRows,
    reduce<Sum>,
    reduce<Maximum>,
    moments,
    gradientSums,
    conv,
    convInputGradient,
    convFilterGradient,
    maxPool,
    maxPoolGradient,
    averagePool,
    averagePoolGradient,
    matmul,
    layerNorm,
    layerNormGradient,
    attention,
    attentionGradient,
};
