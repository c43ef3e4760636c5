// The one use of TensorFlow's C++ interface: its C interface gives a stream only for a plug-in's device.

#include "tensorflow/core/framework/op_kernel.h"
#include "xla/stream_executor/stream.h"

struct TF_OpKernelContext;

/** The CUDA stream on which the operation's inputs are being made, by TensorFlow's kernels or XLA's. Null on the CPU.
 */
void* computeStream(TF_OpKernelContext* context) {
  const tensorflow::DeviceContext* device =
      reinterpret_cast<tensorflow::OpKernelContext*>(context)->op_device_context();
  return device && device->stream() ? device->stream()->platform_specific_handle().stream : nullptr;
}
