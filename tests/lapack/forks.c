/* Loads the drop-in, forks so many microseconds later, and solves in both processes. */
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

typedef void Solve(int*, int*, double*, int*, int*, double*, int*, int*);

int main(int count, char** words) {
  void* const library = count == 3 ? dlopen(words[1], RTLD_NOW) : NULL;
  if (library == NULL) return 2;
  Solve* solve = NULL;
  *(void**)&solve = dlsym(library, "dgesv_");
  usleep((useconds_t)strtoul(words[2], NULL, 10));
  const pid_t child = fork();
  alarm(20);
  int order = 2;
  int columns = 1;
  int pivots[2];
  int info = -1;
  double a[4] = {2, 0, 1, 4};
  double b[2] = {4, 8};
  solve(&order, &columns, a, &order, pivots, b, &order, &info);
  int status = 0;
  if (child != 0) waitpid(child, &status, 0);
  return status == 0 && info == 0 && b[0] == 1 && b[1] == 2 ? 0 : 1;
}
