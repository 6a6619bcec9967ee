/* The C ABI as every SWIG language sees it. A language's own file defines its typemaps first, and
 * then includes this one. */

%{
#include <towline.h>
%}

/* Not stdint.i, which has to guess whether int64_t is long or long long. */
%apply int { int32_t };
%apply unsigned int { uint32_t };
%apply long long { int64_t };
%apply unsigned long long { uint64_t };

#define TOW_API

/* Views are made by each language's typemaps, from its own arrays. */
%ignore tow_scalar;
%ignore tow_vector;
%ignore tow_matrix;

%include <towline.h>
