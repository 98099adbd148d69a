/* Picking at run time among the versions of something that is compiled once for each instruction set.
 *
 *     ISA_DECLARE(const Kernels, kernels);            in a header
 *     const Kernels ISA_NAME(kernels) = {...};        in a `kernels` folder; see vec.h
 *     const Kernels *chosen = ISA_PICK(kernels, isa); anywhere
 *
 * Some sets differ from another only by an instruction for integer dot products. Just the files in
 * `kernels/dot` are compiled for those too, and use DOT_DECLARE, DOT_NAME and DOT_PICK.
 */
#pragma once

#include "base/os/machine.h"

#define DOT_ALWAYS_EXACT 256 /* as a DOT_PAIR_LIMIT, which no two int8 exceed; see bytes.h */

#ifdef __x86_64__
#define ISA_DECLARE(Type, name) extern Type name##_portable, name##_avx2, name##_avx512
#define ISA_PICK(name, isa)                                                                                  \
    ((isa) >= ISA_AVX512 ? &name##_avx512 : (isa) >= ISA_AVX2 ? &name##_avx2 : &name##_portable)
#define DOT_DECLARE(Type, name) ISA_DECLARE(Type, name), name##_avxvnni, name##_avx512vnni
#define DOT_PICK(name, isa)                                                                                  \
    ((isa) == ISA_AVX512VNNI ? &name##_avx512vnni                                                            \
     : (isa) == ISA_AVXVNNI  ? &name##_avxvnni                                                               \
                             : ISA_PICK(name, isa))
#elif defined(__aarch64__)
#define ISA_DECLARE(Type, name) extern Type name##_portable, name##_neon
#define ISA_PICK(name, isa) ((isa) >= ISA_NEON ? &name##_neon : &name##_portable)
#define DOT_DECLARE(Type, name) ISA_DECLARE(Type, name), name##_neondot
#define DOT_PICK(name, isa) ((isa) == ISA_NEONDOT ? &name##_neondot : ISA_PICK(name, isa))
#else
#define ISA_DECLARE(Type, name) extern Type name##_portable
#define ISA_PICK(name, isa) ((void)(isa), &name##_portable)
#define DOT_DECLARE ISA_DECLARE
#define DOT_PICK ISA_PICK
#endif
