// QR, least squares, eigenvalues and singular values.
#include "core/ops/decompositions.hpp"

#include "capi/src/boundary.hpp"

using namespace towline;
using namespace towline::capi;

namespace {

// Every one of these takes a context and a matrix.
template <class Body>
tow_status on_matrix(const char* name, tow_context context, const tow_array* a,
                     const tow_options* options, const Body& body) {
  return guarded_call(name, Reported::yes, options, [&](Call& call) {
    call.context = find_context(number_of(context));
    body(call, read_array(a, "a"));
  });
}

}  // namespace

tow_status tow_qr(tow_context context, const tow_array* a, const tow_array* q, const tow_array* r,
                  const tow_options* options) {
  return on_matrix("qr", context, a, options, [&](Call& call, const Array& matrix) {
    ops::qr(call, matrix, read_optional(q, "q"), read_array(r, "r"));
  });
}

tow_status tow_qr_reflectors(tow_context context, const tow_array* a, const tow_array* reflectors,
                             const tow_array* tau, const tow_options* options) {
  return on_matrix("qr_reflectors", context, a, options, [&](Call& call, const Array& matrix) {
    ops::qr_reflectors(call, matrix, read_array(reflectors, "reflectors"), read_array(tau, "tau"));
  });
}

tow_status tow_lstsq(tow_context context, const tow_array* a, const tow_array* b,
                     const tow_array* cutoff, const tow_array* x, const tow_array* residuals,
                     const tow_array* rank, const tow_array* s, const tow_options* options) {
  return on_matrix("lstsq", context, a, options, [&](Call& call, const Array& matrix) {
    ops::lstsq(call, matrix, read_array(b, "b"), read_optional(cutoff, "cutoff"),
               {read_array(x, "x"), read_optional(residuals, "residuals"),
                read_optional(rank, "rank"), read_optional(s, "s")});
  });
}

tow_status tow_eigh(tow_context context, const tow_array* a, const tow_array* b,
                    const tow_array* eigenvalues, const tow_array* eigenvectors,
                    const tow_options* options) {
  return on_matrix("eigh", context, a, options, [&](Call& call, const Array& matrix) {
    ops::eigh(call, matrix, read_optional(b, "b"), read_array(eigenvalues, "eigenvalues"),
              read_array(eigenvectors, "eigenvectors"));
  });
}

tow_status tow_eigvalsh(tow_context context, const tow_array* a, const tow_array* b,
                        const tow_array* eigenvalues, const tow_options* options) {
  return on_matrix("eigvalsh", context, a, options, [&](Call& call, const Array& matrix) {
    ops::eigh(call, matrix, read_optional(b, "b"), read_array(eigenvalues, "eigenvalues"), {});
  });
}

tow_status tow_eig(tow_context context, const tow_array* a, const tow_array* eigenvalues,
                   const tow_array* eigenvectors, const tow_options* options) {
  return on_matrix("eig", context, a, options, [&](Call& call, const Array& matrix) {
    ops::eig(call, matrix, read_array(eigenvalues, "eigenvalues"),
             read_array(eigenvectors, "eigenvectors"));
  });
}

tow_status tow_eigvals(tow_context context, const tow_array* a, const tow_array* eigenvalues,
                       const tow_options* options) {
  return on_matrix("eigvals", context, a, options, [&](Call& call, const Array& matrix) {
    ops::eig(call, matrix, read_array(eigenvalues, "eigenvalues"), {});
  });
}

tow_status tow_svd(tow_context context, const tow_array* a, const tow_array* u, const tow_array* s,
                   const tow_array* vh, const tow_options* options) {
  return on_matrix("svd", context, a, options, [&](Call& call, const Array& matrix) {
    ops::svd(call, matrix, read_optional(u, "u"), read_array(s, "s"), read_optional(vh, "vh"));
  });
}

tow_status tow_pinv(tow_context context, const tow_array* a, const tow_array* cutoff,
                    const tow_array* inverse, const tow_options* options) {
  return on_matrix("pinv", context, a, options, [&](Call& call, const Array& matrix) {
    ops::pinv(call, matrix, read_optional(cutoff, "cutoff"), read_array(inverse, "inverse"));
  });
}

tow_status tow_cond(tow_context context, const tow_array* a, tow_norm norm, const tow_array* cond,
                    const tow_options* options) {
  return on_matrix("cond", context, a, options, [&](Call& call, const Array& matrix) {
    ops::cond(call, matrix, norm, read_array(cond, "cond"));
  });
}
