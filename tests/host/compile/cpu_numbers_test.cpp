// Math, intrinsics and half precision, on both devices.

#include "cpu_test_module.hpp"

#include "core/text.hpp"

#include <bit>
#include <cmath>

using namespace kernhost;
using namespace kernhost::testing;

namespace {

/// Each claim is an expression that must hold in a kernel. `one`, `zero` and `nan_value` come from
/// arguments, so that the compiler cannot work the answer out itself.
void check_claims(const DeviceResources& resources, std::string_view includes,
                  const std::vector<std::string>& claims) {
    std::string body;
    for (const auto& claim : claims) body += formatted("*out++ = ({}) ? 1 : 0;\n", claim);
    const TestModule module(
        resources, formatted("{}\n__global__ void judge(int* out, float one, int zero) {{\n"
                             "float nan_value = __int_as_float(0x7fc00000 + zero);\n{}}}",
                             includes, body));
    const auto verdicts =
        module.run("judge", one_block(1), std::vector<int>(claims.size()), 1.0F, 0);
    for (std::size_t i = 0; i < claims.size(); ++i) {
        INFO(claims[i]);
        CHECK(verdicts[i] == 1);
    }
}

/// The value of a half that is not negative, from its definition.
double value_of_half(int bits) {
    const int exponent = bits >> 10;
    const int fraction = bits & 1023;
    return exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
}

} // namespace

TEST_CASE("integer intrinsics") {
    for_each_device([](const DeviceResources& resources) {
        check_claims(
            resources, "",
            {"__popc(zero + 0xf0f0) == 8 && __popcll(zero - 1LL) == 64",
             "__ffs(zero) == 0 && __ffs(zero + 8) == 4 && __ffsll(1LL << 40 | zero) == 41",
             "__clz(zero) == 32 && __clz(zero + 1) == 31 && __clzll(zero) == 64",
             "__brev(zero + 6) == 0x60000000u && __brevll(zero + 1) == 1ULL << 63",
             "__byte_perm(0x33221100 + zero, 0x77665544, 0x0573) == 0x00557733",
             "__funnelshift_l(0x80000000u, 1 + zero, 33) == 3",
             "__funnelshift_r(2 + zero, 1, 1) == 0x80000001u",
             "__mul24(0x1ffffff + zero, 3) == -3 && __umul24(0x1000002 + zero, 3) == 6",
             "__mulhi(zero - 1, 5) == -1 && __umulhi(0x80000000u + zero, 6) == 3",
             "__umul64hi(1ULL << 63 | zero, 8) == 4 && __sad(zero - 2, 5, 1) == 8",
             "__dp4a(0x010203ff + zero, 0x01010102, 10) == 14",
             "__float_as_uint(one) == 0x3f800000u && __double2hiint(one) == 0x3ff00000",
             "min(zero - 1, 1u) == 1u && max(zero + 2LL, 3LL) == 3 && abs(zero - 4) == 4"});
    });
}

TEST_CASE("conversions round as named, and saturate") {
    for_each_device([](const DeviceResources& resources) {
        check_claims(resources, "",
                     {"__float2int_rn(2.5f * one) == 2 && __float2int_rn(3.5f * one) == 4",
                      "__float2int_rd(-0.5f * one) == -1 && __float2int_ru(0.25f * one) == 1",
                      "__float2int_rz(-1.75f * one) == -1 && __double2int_rn(-2.5 * one) == -2",
                      "__float2int_rn(3e9f * one) == INT_MAX", "__float2int_rn(nan_value) == 0",
                      "__float2int_rz(-3e9f * one) == INT_MIN && __float2uint_rn(-5 * one) == 0",
                      "__float2ll_rn(1e30f * one) == LLONG_MAX",
                      "__int2float_rd(16777217 + zero) == 16777216.f",
                      "__int2float_ru(16777217 + zero) == 16777218.f",
                      "__fadd_ru(one, 1e-20f) > 1 && __fadd_rn(one, 1e-20f) == 1",
                      "__fsub_rz(one, 1e-20f) < 1 && __dadd_rd(-one, -1e-40) < -1",
                      "__fdiv_rd(one, 3) < __fdiv_ru(one, 3)", "__fdiv_rn(one, 3) == 1.f / 3",
                      "__double2float_rz(0.1 * one) < 0.1f"});
    });
}

TEST_CASE("rounded products are not fused with sums, and fma is") {
    for_each_device([](const DeviceResources& resources) {
        check_claims(resources, "#define F (one + 1.f / 8192)\n#define D (one + 1.0 / (1 << 30))",
                     {"__fadd_rn(__fmul_rn(F, F), -(1 + 1.f / 4096)) == 0",
                      "fmaf(F, F, -(1 + 1.f / 4096)) == 1.f / 8192 / 8192",
                      "__dsub_rn(__dmul_rn(D, D), 1 + 1.0 / (1 << 29)) == 0",
                      "fma(D, D, -(1 + 1.0 / (1 << 29))) > 0"});
    });
}

TEST_CASE("math functions have CUDA's overloads") {
    for_each_device([](const DeviceResources& resources) {
        check_claims(
            resources, "#define NEAR(a, b) (fabs((a) - (b)) < 1e-5)",
            {"sizeof(sqrt(one)) == 4 && sizeof(sqrt(2.0)) == 8 && sqrt(9 * one) == 3",
             "NEAR(expf(one), M_E) && NEAR(__expf(one), M_E) && NEAR(log2f(8 * one), 3)",
             "NEAR(atan2f(one, one), M_PI / 4) && NEAR(std::cos(one * M_PI), -1)",
             "NEAR(powf(2 * one, 5), 32) && NEAR(pow(2.0 * one, 3), 8)",
             "NEAR(rsqrtf(4 * one), 0.5) && NEAR(exp10f(one), 10)",
             "sinpif(3 * one) == 0 && NEAR(sinpi(1.5 * one), -1) && NEAR(cospif(one), -1)",
             "floorf(-1.5f * one) == -2 && roundf(2.5f * one) == 3 && rintf(2.5f * one) == 2",
             "fminf(nan_value, one) == 1 && fmaxf(one, nan_value) == 1",
             "min(one, 2.f) == 1 && max(one, 2.0) == 2 && max(nan_value, one) == 1",
             "isnan(nan_value) && isinf(one / zero) && !isfinite(one * INFINITY)",
             "__saturatef(2 * one) == 1 && __saturatef(nan_value) == 0",
             "abs(-1.5f * one) == 1.5f && copysignf(2, -one) == -2",
             "sizeof(float3) == 12 && alignof(float4) == 16 && alignof(uchar4) == 4",
             "make_int4(1, 2, 3, zero + 4).w == 4 && dim3(zero + 5).y == 1"});
    });
}

TEST_CASE("half arithmetic rounds once") {
    for_each_device([](const DeviceResources& resources) {
        check_claims(
            resources, "#include <cuda_fp16.h>\n#define H(x) __float2half((x) * one)",
            {"__half2float(__hadd(H(2048), H(1))) == 2048", "__half2float(H(2048) + H(3)) == 2052",
             "__half2float(__hmul(H(1.5f), H(-4))) == -6",
             "__half2float(__hfma(H(33), H(63), H(-2048))) == 31",
             "H(1) < H(2) && __hgt(H(2), H(1)) && !__heq(H(nan_value), H(nan_value))",
             "__half_as_ushort(H(nan_value)) == 0x7fff", "__half_as_ushort(H(1e6f)) == 0x7c00",
             "__half_as_ushort(H(-1e-9f)) == 0x8000",
             "__high2float(__hadd2(__floats2half2_rn(one, 2), __float2half2_rn(3))) == 5",
             "sizeof(half) == 2 && alignof(half2) == 4"});
    });
}

TEST_CASE("every half widens exactly, and every tie narrows to the even neighbour") {
    for_each_device([](const DeviceResources& resources) {
        const TestModule module(resources, R"(
            #include <cuda_fp16.h>
            __global__ void widen(float* out) {
                int i = blockIdx.x * blockDim.x + threadIdx.x;
                out[i] = __half2float(__ushort_as_half(i));
            }
            __global__ void narrow(unsigned* data) {
                int i = blockIdx.x * blockDim.x + threadIdx.x;
                data[i] = __half_as_ushort(__float2half(__uint_as_float(data[i])));
            })");
        constexpr int finite = 0x7c00;
        const LaunchShape shape{.grid = {.x = finite / 256}, .block = {.x = 256}};
        CHECK(std::ranges::equal(module.run("widen", shape, std::vector<float>(finite)),
                                 tabulated(finite, value_of_half)));

        for (const int nudge : {-1, 0, 1}) {
            const auto near_ties = tabulated(finite, [&](int i) {
                const auto tie = static_cast<float>((value_of_half(i) + value_of_half(i + 1)) / 2);
                return std::bit_cast<int>(tie) + nudge;
            });
            const auto nearest = tabulated(
                finite, [&](int i) { return nudge > 0 || (nudge == 0 && i % 2 == 1) ? i + 1 : i; });
            CHECK(std::ranges::equal(module.run("narrow", shape, near_ties), nearest));
        }
    });
}
