/* Stands in for an NVIDIA library that is too old to have any of the functions that Towline needs.
 */
int fake_library_version(void) { return 1; }
