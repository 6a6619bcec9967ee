// Wider vector instructions than every processor of the family has.
#pragma once

namespace towline::cpu {

// With FMA. Never on other processors than x86-64.
inline bool has_avx2() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#else
  return false;
#endif
}

#ifdef __x86_64__
template <class Body>
[[gnu::target("avx2,fma"), gnu::flatten]] void with_avx2(const Body& body) {
  body();
}
#endif

// Runs a body that has been compiled for each.
template <class Body>
void with_widest_vectors(const Body& body) {
#ifdef __x86_64__
  if (has_avx2()) return with_avx2(body);
#endif
  body();
}

}  // namespace towline::cpu
