/* A program's own handlers of bad arguments, which print what they are told and return. */
#include <stdio.h>

void xerbla_(const char* routine, const int* position, size_t length) {
  while (length > 0 && routine[length - 1] == ' ') --length;
  printf("%.*s %d\n", (int)length, routine, *position);
  fflush(stdout);
}

void cblas_xerbla(int position, const char* routine, const char* form, ...) {
  (void)form;
  printf("%s %d\n", routine, position);
  fflush(stdout);
}
