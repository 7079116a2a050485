#include "belay/tests/sys/other_libraries/gizmo.h"

gizmoStatus gizmoVolume(cudaExtent extent, size_t* volume) {
  *volume = extent.width * extent.height * extent.depth;
  return *volume == 0 ? GIZMO_EMPTY : GIZMO_SUCCESS;
}
