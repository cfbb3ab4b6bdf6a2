/* Two example plug-ins, for the processes of one host. Each copies its path. */

#ifndef PLUGINS_H
#define PLUGINS_H

#include <fencepost.h>

fencepost_status file_backend_new(const char *path, fencepost_backend **out,
                                  fencepost_error **error);
fencepost_status lock_file_strategy_new(const char *directory, fencepost_strategy **out,
                                        fencepost_error **error);

#endif
