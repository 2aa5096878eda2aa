// Type information that no compiler would write, in memory that is read-only once relocated.
#include "report.h"
extern "C" const void* const _ZTVN10__cxxabiv120__si_class_type_infoE[];
extern "C" const void* const _ZTVN10__cxxabiv121__vmi_class_type_infoE[];
#define ONE_BASE (_ZTVN10__cxxabiv120__si_class_type_infoE + 2)
#define MANY_BASES (_ZTVN10__cxxabiv121__vmi_class_type_infoE + 2)
#include <typeinfo>
struct Root { virtual ~Root() {} };
int code() { return 0; }

extern const void* const cyclic[];
const void* const cyclic[] = {ONE_BASE, "6Cyclic", cyclic};
const void* const enormous[] = {MANY_BASES, "4Vast", (void*)0x7fffffff00000000, &typeid(Root), (void*)2};
const void* const escaping[] = {ONE_BASE, "16\x1b[2J\"><b>\n\xc2\x9b\\N`$", &typeid(Root)};
// Each level has the one below twice, so the last has 2^30 bases.
template <int N> const void* const doubling[7] = {MANY_BASES, "7Doubled", (void*)(2L << 32), doubling<N - 1>, (void*)2, doubling<N - 1>, (void*)0x802};
template <> const void* const doubling<0>[7] = {ONE_BASE, "4Leaf", &typeid(Root)};

#define OBJECT(label, typeinfo) { \
    static const void* const table[] = {nullptr, typeinfo, (void*)code}; \
    print(label, new const void*(table + 2)); }
int main() {
  OBJECT("cyclic", cyclic) OBJECT("enormous", enormous) OBJECT("escaping", escaping) OBJECT("doubling", doubling<30>)
  finish();
}
