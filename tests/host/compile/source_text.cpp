#include "compile/kernel_scan.hpp"
#include "compile/parameter_types.hpp"
#include "core/text.hpp"

#include <catch2/catch_test_macros.hpp>

namespace kernhost {
namespace {

std::string scanned(std::string_view text) {
    std::vector<std::string> found;
    for (const auto& kernel : scan_kernels(text)) {
        found.push_back(kernel.name + (kernel.is_template ? "<>(" : "(") +
                        joined(kernel.parameter_names, ",") + ")");
    }
    return joined(found, " ");
}

/// As in "const float* pointer float32 const".
std::string described(const std::string& type) {
    const auto parameters = parameters_of("void (" + type + ")");
    REQUIRE(parameters.size() == 1);
    const auto& parameter = parameters.front();
    const std::vector<std::string> kinds = {"scalar", "pointer", "vector", "other"};
    return parameter.type + " " + kinds.at(static_cast<std::size_t>(parameter.kind)) +
           (parameter.dtype ? " " + parameter.dtype->name() : "") +
           (parameter.points_to_const ? " const" : "");
}

TEST_CASE("the scan finds definitions with their namespaces") {
    CHECK(scanned("__global__ void a(); __global__ void a() {} void b() {}") == "a()");
    CHECK(scanned("namespace x { namespace y::z { __global__ void a(void) { {} } }"
                  "namespace { extern \"C\" { __global__ void b(int n) {} } } }"
                  "using namespace x; void __global__ c() {}") == "x::y::z::a() x::b(n) c()");
    CHECK(scanned("template <class T, int N = (2 > 1)> __global__ void a(T* p) {}"
                  "template <> __global__ void a<int, 1>(int* q) {}"
                  "__global__ void ns::b() {}") == "a<>(p) a<>(q) ns::b()");
    CHECK(scanned("__global__ void __launch_bounds__(256, 2) a(int n) {}"
                  "__global__ BOUNDS(1) void b(int m) __attribute__((used)) {}") == "a(n) b(m)");
}

TEST_CASE("the scan passes over comments, literals and directives") {
    CHECK(scanned("// __global__ void a() {} \\\n __global__ void b() {}\n"
                  "/* __global__ void c() {} */\n"
                  "#define D \\\n __global__ void d() {}\n"
                  "#if 0\nit's dead\n#endif\n"
                  "auto e = \"\\\" __global__ void e() {}\"; auto f = R\"x()\" \n"
                  "__global__ void f() {})x\"; int g = 1'000; __global__ void h() {}") == "h()");
}

TEST_CASE("the scan tells parameter names from types") {
    CHECK(scanned("__global__ void k(const float* __restrict__ a, unsigned b, unsigned int, size_t,"
                  "const kh::Image c, kh::Image, Pair<int, 2> d, float e[3], int (*f)(int, int),"
                  "struct S g, int h = max(1, 2), float (*)[4], long long) {}") ==
          "k(a,b,,,c,,d,e,f,g,h,,)");
}

TEST_CASE("the scan survives source that is cut short anywhere") {
    const std::string text = "namespace n { /* c */ template <class T> __global__ void k(int (*f)("
                             "int), P<'a'> p) { R\"(x)\"; \"\\n\"; } }";
    for (std::size_t length = 0; length <= text.size(); ++length) {
        CHECK(scan_kernels(text.substr(0, length)).size() ==
              (length > text.find(") {") + 2 ? 1U : 0U));
    }
}

TEST_CASE("demangled parameter types are classified") {
    CHECK(described("unsigned char") == "unsigned char scalar uint8");
    CHECK(described("bool") == "bool scalar bool");
    CHECK(described("long") == "long scalar int64");
    CHECK(described("__half") == "__half scalar float16");
    CHECK(described("pycuda::complex<double>") == "pycuda::complex<double> scalar complex128");
    CHECK(described("uchar3") == "uchar3 vector uint8");
    CHECK(described("float const*") == "const float* pointer float32 const");
    CHECK(described("int volatile* restrict") == "volatile int* pointer int32");
    CHECK(described("__half2*") == "__half2* pointer float16");
    CHECK(described("float const**") == "const float** pointer");
    CHECK(described("float* const*") == "float* const* pointer const");
    CHECK(described("float (*) [4]") == "float (*) [4] pointer float32");
    CHECK(described("int (*)(int, int)") == "int (*)(int, int) pointer");
    CHECK(described("Pair<int*, 2>") == "Pair<int*, 2> other");
    CHECK(described("(anonymous namespace)::S") == "S other");
}

TEST_CASE("symbols give names and parameters") {
    const auto instance = demangled("_ZN2ns4fillIjLi4EEEvPT_i");
    CHECK(function_name_of(instance) == "ns::fill<unsigned int, 4>");
    CHECK(parameters_of(instance).at(0).type == "unsigned int*");
    CHECK(parameters_of(instance).at(1).type == "int");
    CHECK(parameters_of(demangled("_Z4idlev")).empty());
    CHECK(demangled("f") == "f");
}

} // namespace
} // namespace kernhost
