// A setting that the build overrides.
#pragma once

#ifndef APP_FACTOR
#define APP_FACTOR 1
#endif
