/* The problems of the check. Each is judged by plain loops, which share nothing with the library.
 */
#ifndef TOWLINE_INFO_CASES_H
#define TOWLINE_INFO_CASES_H

#include <towline.h>

enum { most_arrays = 3 };

typedef struct Problem {
  tow_dtype dtype;
  int64_t order;
  tow_array arrays[most_arrays];
  tow_buffer buffers[most_arrays];
  int count;
  int inputs; /* they come first */
  tow_status status;
} Problem;

typedef struct Method {
  void (*make)(Problem* problem);
  tow_status (*run)(const Problem* problem, tow_options* options);
  double (*error)(const Problem* problem); /* relative; NaN if the outputs hold one */
} Method;

typedef struct Case {
  const char* name;
  tow_dtype dtype;
  int divisor; /* of the order that suits a solve */
  const Method* method;
} Case;

extern const Case cases[];
extern const int case_count;

/* Its status says whether there was room. */
Problem make_problem(const Case* chosen, int64_t order);
void release_problem(const Problem* problem);

/* So that no answer passes because an earlier run wrote it. */
void spoil_outputs(const Problem* problem);

/* The largest error that rounding explains. */
double allowed_error(const Problem* problem);

#endif
