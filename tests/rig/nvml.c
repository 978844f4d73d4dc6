/* A test build of libnvidia-ml.so.1. Every call reads its answer afresh from the folder named by
 * TEST_NVML_FOLDER, which holds one value a file. nvml.py writes it. */
#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS = 0, UNINITIALIZED = 1, INVALID_ARGUMENT = 2, NOT_FOUND = 6, INSUFFICIENT_SIZE = 7 };
enum { TEXT = 256, PATH = 4096, MAX_PROCESSES = 256 };

typedef unsigned long long bytes;
typedef uintptr_t handle; /* the index plus one, since null is no handle */
typedef struct { bytes total, free, used; } memory;
typedef struct { unsigned version; bytes total, reserved, free, used; } memory_v2;
typedef struct { unsigned gpu, memory; } utilisation;
typedef struct { unsigned pid; bytes used; unsigned gpu_instance, compute_instance; } process;
typedef struct { unsigned count, busiest; process each[MAX_PROCESSES]; } processes;

static int initialised;

static int first_line(const char *path, char *line) {
    FILE *file = fopen(path, "r");
    line[0] = '\0';
    if (!file) return 0;
    if (fgets(line, TEXT, file)) line[strcspn(line, "\n")] = '\0';
    fclose(file);
    return 1;
}

/* Device 0 stands for the driver, whose files lie at the top. */
static void locate(char *path, handle device, const char *name) {
    const char *folder = getenv("TEST_NVML_FOLDER");
    if (!folder) folder = "/nonexistent";
    if (device) snprintf(path, PATH, "%s/gpu%u/%s", folder, (unsigned)device - 1, name);
    else snprintf(path, PATH, "%s/%s", folder, name);
}

static int text(char *line, handle device, const char *format, ...) {
    char name[PATH / 4], path[PATH];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    locate(path, device, name);
    return first_line(path, line);
}

static bytes number(handle device, const char *name) {
    char line[TEXT];
    text(line, device, "%s", name);
    return strtoull(line, NULL, 10);
}

/* The error that a test chose for this call, or for every call, on this device or on all. */
static int chosen_error(handle device, const char *function) {
    char line[TEXT];
    int length = (int)strcspn(function, "_"); /* without _v2 and the like */
    if (text(line, device, "errors/%.*s", length, function) || text(line, device, "errors/all")) return atoi(line);
    return device ? chosen_error(0, function) : SUCCESS;
}

#define ENTER(device)                                                           \
    do {                                                                        \
        int error = initialised ? chosen_error(device, __func__) : UNINITIALIZED; \
        if (error) return error;                                                \
    } while (0)

static int copy_text(handle device, const char *name, char *into, unsigned size) {
    char line[TEXT];
    text(line, device, "%s", name);
    return (unsigned)snprintf(into, size, "%s", line) < size ? SUCCESS : INSUFFICIENT_SIZE;
}

static int is_alive(unsigned pid) {
    char path[PATH], line[TEXT], *after_name;
    snprintf(path, sizeof path, "/proc/%u/stat", pid);
    if (!first_line(path, line)) return kill((pid_t)pid, 0) && errno == EPERM; /* hidden from this user */
    return (after_name = strrchr(line, ')')) && after_name[2] != 'Z';
}

static void list_processes(handle device, processes *found) {
    char path[PATH], line[TEXT];
    struct dirent *entry;
    locate(path, device, "processes");
    DIR *folder = opendir(path);
    found->count = found->busiest = 0;
    while (folder && found->count < MAX_PROCESSES && (entry = readdir(folder))) {
        unsigned pid = (unsigned)atoi(entry->d_name), percent;
        bytes mib;
        if (!pid || !is_alive(pid) || !text(line, device, "processes/%u", pid)) continue;
        if (sscanf(line, "%llu %u", &mib, &percent) != 2) continue;
        found->each[found->count++] = (process){pid, mib << 20, ~0u, ~0u};
        if (percent > found->busiest) found->busiest = percent;
    }
    if (folder) closedir(folder);
}

static memory measure(handle device) {
    processes held;
    bytes total = number(device, "total_mib") << 20, used = number(device, "used_mib") << 20;
    list_processes(device, &held);
    for (unsigned i = 0; i < held.count; i++) used += held.each[i].used;
    return (memory){total, used < total ? total - used : 0, used};
}

static unsigned device_count(void) {
    char line[TEXT];
    unsigned count = 0;
    while (text(line, count + 1, "total_mib")) count++;
    return count;
}

int nvmlInitWithFlags(unsigned flags) {
    int error = chosen_error(0, "nvmlInit");
    (void)flags;
    initialised += !error;
    return error;
}

int nvmlShutdown(void) {
    if (!initialised) return UNINITIALIZED;
    initialised--;
    return SUCCESS;
}

const char *nvmlErrorString(int code) {
    (void)code; /* pynvml has its own words for the common ones */
    return "Error from the test build of NVML";
}

int nvmlSystemGetDriverVersion(char *version, unsigned size) {
    ENTER(0);
    return copy_text(0, "driver_version", version, size);
}

int nvmlSystemGetCudaDriverVersion(int *version) {
    ENTER(0);
    *version = (int)number(0, "cuda_version");
    return SUCCESS;
}

int nvmlSystemGetCudaDriverVersion_v2(int *version) { return nvmlSystemGetCudaDriverVersion(version); }

int nvmlDeviceGetCount_v2(unsigned *count) {
    ENTER(0);
    *count = device_count();
    return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, handle *device) {
    ENTER(index + 1);
    *device = index + 1;
    return index < device_count() ? SUCCESS : INVALID_ARGUMENT;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, handle *device) {
    char line[TEXT];
    ENTER(0);
    for (*device = 1; text(line, *device, "uuid"); ++*device)
        if (strcmp(line, uuid) == 0) return SUCCESS;
    return NOT_FOUND;
}

int nvmlDeviceGetIndex(handle device, unsigned *index) {
    ENTER(device);
    *index = (unsigned)device - 1;
    return SUCCESS;
}

int nvmlDeviceGetName(handle device, char *name, unsigned size) {
    ENTER(device);
    return copy_text(device, "name", name, size);
}

int nvmlDeviceGetUUID(handle device, char *uuid, unsigned size) {
    ENTER(device);
    return copy_text(device, "uuid", uuid, size);
}

int nvmlDeviceGetCudaComputeCapability(handle device, int *major, int *minor) {
    char line[TEXT];
    ENTER(device);
    text(line, device, "capability");
    return sscanf(line, "%d.%d", major, minor) == 2 ? SUCCESS : INVALID_ARGUMENT;
}

int nvmlDeviceGetMemoryInfo(handle device, memory *info) {
    ENTER(device);
    *info = measure(device);
    return SUCCESS;
}

int nvmlDeviceGetMemoryInfo_v2(handle device, memory_v2 *info) {
    ENTER(device);
    memory now = measure(device);
    *info = (memory_v2){info->version, now.total, 0, now.free, now.used};
    return SUCCESS;
}

int nvmlDeviceGetUtilizationRates(handle device, utilisation *rates) {
    processes held;
    ENTER(device);
    list_processes(device, &held);
    unsigned floor = (unsigned)number(device, "utilisation");
    rates->gpu = held.busiest > floor ? held.busiest : floor;
    rates->memory = rates->gpu / 2;
    return SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses_v3(handle device, unsigned *count, process *into) {
    processes held;
    unsigned room = *count;
    ENTER(device);
    list_processes(device, &held);
    *count = held.count;
    if (held.count > room) return INSUFFICIENT_SIZE;
    if (held.count) memcpy(into, held.each, held.count * sizeof *into);
    return SUCCESS;
}

int nvmlDeviceGetGraphicsRunningProcesses_v3(handle device, unsigned *count, process *into) {
    ENTER(device);
    (void)into;
    *count = 0;
    return SUCCESS;
}
