#pragma once

/** A function that Node calls. */
#define EXPORTED extern "C" __attribute__((visibility("default")))
