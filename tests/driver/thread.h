// What an emulated thread knows of itself. The driver and its kernels both include this.
#pragma once

struct EmulatedThread {
  static constexpr int kSubGroupSize = 32;

  unsigned group;
  unsigned index;
  char* local_memory;
  void (*barrier)();
  // Waits for the rest of the sub-group, and gives the word that each of its threads passed.
  const unsigned* (*exchange)(unsigned word);
  // Fails the launch if the group has copied to this place in its local memory before.
  void (*note_copy)(const void* to);
};
