/* Stands in for libcuda.so.1. It numbers the GPUs the other way round than the NVML stand-in, and
 * only its first supports GPUDirect RDMA. It has no call that makes a context.
 * STAND_IN=cuda-hangs or cuda-fails makes cuInit do that. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SUCCESS, INVALID_VALUE, NO_DEVICE = 100, SYSTEM_NOT_READY = 802 };

static int asked(const char *mode) { return getenv("STAND_IN") && !strcmp(getenv("STAND_IN"), mode); }

int cuInit(unsigned flags) {
  while (asked("cuda-hangs")) pause();
  if (getenv("CUDA_VISIBLE_DEVICES")) return NO_DEVICE;
  return asked("cuda-fails") ? SYSTEM_NOT_READY : SUCCESS;
}

int cuDeviceGetCount(int *out) { return *out = 2, SUCCESS; }
int cuDeviceGet(int *out, int ordinal) { return *out = ordinal, SUCCESS; }

int cuDeviceGetAttribute(int *out, int attribute, int device) {
  switch (attribute) {
  case 33: return *out = device == 0 ? 0xEA : 0xE1, SUCCESS;
  case 34: return *out = 0, SUCCESS;
  case 50: return *out = 0xABC, SUCCESS;
  case 116: return *out = device == 0, SUCCESS;
  case 124: return *out = 1, SUCCESS;
  default: return INVALID_VALUE;
  }
}
