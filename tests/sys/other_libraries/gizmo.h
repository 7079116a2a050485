// A workspace's own library, outside any toolkit.
#pragma once

#include <cuda_runtime_api.h>

enum gizmoStatus { GIZMO_SUCCESS, GIZMO_EMPTY };

extern "C" gizmoStatus gizmoVolume(cudaExtent extent, size_t* volume);
