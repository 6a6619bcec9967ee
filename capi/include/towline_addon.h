/* For libraries that add operations to Towline, as libtowline_mpi does. Programs do not need it.
 * This header is C99, and its functions never change.
 */
#ifndef TOWLINE_ADDON_H
#define TOWLINE_ADDON_H

#include "towline.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Ends the operation `name` as Towline's own end. The report becomes the thread's latest, is logged
 * under TOWLINE_LOG, and goes to options.report. Unless its status is TOW_OK, the name and message
 * become tow_last_error's text. Returns that status. */
TOW_API tow_status TOW_CALL tow_addon_record(const char* name, const tow_report* report,
                                             const char* message, const tow_options* options);

/* The folders in which NVIDIA's libraries are looked for, from index 0, and null after the last.
 * "" stands for the loader's own search. The text lasts until this thread asks again. */
TOW_API const char* TOW_CALL tow_addon_library_folder(int32_t index);

/* The bytes of host memory that this process could still fill, under the limits of its container or
 * batch job. INT64_MAX if that is not known. */
TOW_API int64_t TOW_CALL tow_addon_free_memory(void);

#ifdef __cplusplus
}
#endif

#endif
