/* Stands in for libnvidia-ml.so.1: two Hopper GPUs, and a third that has fallen off the bus.
 * STAND_IN=nvml-hangs, nvml-crashes or nvml-fails makes nvmlInit do that. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SUCCESS, NOT_SUPPORTED = 3, DRIVER_NOT_LOADED = 9, GPU_IS_LOST = 15 };

struct gpu { unsigned bus; };
struct pci_info { char legacy[16]; unsigned domain, bus, device, id, subsystem; char bus_id[32]; };
struct field { unsigned id, scope; long long time, latency; int type, result; unsigned long long value; };
struct fabric { unsigned char uuid[16]; int status; unsigned clique; unsigned char state; };

static struct gpu gpus[] = {{0xE1}, {0xEA}};

static int asked(const char *mode) { return getenv("STAND_IN") && !strcmp(getenv("STAND_IN"), mode); }

int nvmlInit_v2(void) {
  puts("the driver prints this to standard output");
  fflush(stdout);
  while (asked("nvml-hangs")) pause();
  if (asked("nvml-crashes")) abort();
  return asked("nvml-fails") ? DRIVER_NOT_LOADED : SUCCESS;
}

int nvmlShutdown(void) { return SUCCESS; }
int nvmlSystemGetDriverVersion(char *out, unsigned size) { return snprintf(out, size, "570.1.2"), SUCCESS; }
int nvmlSystemGetCudaDriverVersion(int *out) { return *out = 12080, SUCCESS; }
int nvmlSystemGetCudaDriverVersion_v2(int *out) { return *out = 12080, SUCCESS; }
int nvmlDeviceGetCount_v2(unsigned *out) { return *out = 3, SUCCESS; }
int nvmlDeviceGetHandleByIndex_v2(unsigned n, struct gpu **out) { return n < 2 ? (*out = &gpus[n], SUCCESS) : GPU_IS_LOST; }
int nvmlDeviceGetName(struct gpu *gpu, char *out, unsigned size) { return snprintf(out, size, "Stand-in H100"), SUCCESS; }
int nvmlDeviceGetUUID(struct gpu *gpu, char *out, unsigned size) { return snprintf(out, size, "GPU-%08x", gpu->bus), SUCCESS; }
int nvmlDeviceGetCudaComputeCapability(struct gpu *gpu, int *major, int *minor) { return *major = 9, *minor = 0, SUCCESS; }
int nvmlDeviceGetMemoryInfo(struct gpu *gpu, unsigned long long *total) { return *total = 80ULL << 30, SUCCESS; }
int nvmlDeviceGetBAR1MemoryInfo(struct gpu *gpu, unsigned long long *total) { return *total = 128ULL << 30, SUCCESS; }
int nvmlDeviceGetGpuFabricInfo(struct gpu *gpu, struct fabric *out) { return *out = (struct fabric){.state = 2}, SUCCESS; }

int nvmlDeviceGetPciInfo_v3(struct gpu *gpu, struct pci_info *out) {
  *out = (struct pci_info){.domain = 0xABC, .bus = gpu->bus};
  return snprintf(out->bus_id, sizeof out->bus_id, "00000ABC:%02X:00.0", gpu->bus), SUCCESS;
}

/* Links 0 and 1 lead to the other GPU, and link 1 is down. Link 2 leads to a switch elsewhere. */
int nvmlDeviceGetNvLinkState(struct gpu *gpu, unsigned link, int *active) { return link < 3 ? (*active = link != 1, SUCCESS) : NOT_SUPPORTED; }
int nvmlDeviceGetNvLinkRemoteDeviceType(struct gpu *gpu, unsigned link, int *type) { return *type = link == 2 ? 2 : 0, SUCCESS; }

int nvmlDeviceGetNvLinkRemotePciInfo_v2(struct gpu *gpu, unsigned link, struct pci_info *out) {
  nvmlDeviceGetPciInfo_v3(&gpus[gpu == gpus], out);
  if (link == 2) strcpy(out->bus_id, "FFFFFFFF:FF:FF.0");
  return SUCCESS;
}

/* Five C2C links, of which the last is down. */
int nvmlDeviceGetFieldValues(struct gpu *gpu, int count, struct field *fields) {
  for (struct field *field = fields; field < fields + count; field++) {
    field->type = 1;
    field->result = field->id >= 170 && field->id <= 172 ? SUCCESS : NOT_SUPPORTED;
    field->value = field->id == 170 ? 5 : field->id == 171 ? field->scope < 4 : 44712;
  }
  return SUCCESS;
}
