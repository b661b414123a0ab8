// What an emulated thread knows of itself. The driver and its kernels both include this.
#pragma once

struct EmulatedThread {
  unsigned group;
  unsigned index;
  char* local_memory;
  void (*barrier)();
};
