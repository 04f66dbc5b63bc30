// pycuda::complex<float> and <double>, laid out as NumPy's complex64 and complex128.
#pragma once

// compile() and DynamicModule wrap a whole text in extern "C", where templates are not allowed.
extern "C++" {
namespace pycuda {

template <class T> struct complex {
    typedef T value_type;

    // Public, and so named, because programs written for PyCUDA reach for them.
    T _M_re;
    T _M_im;

#if defined(__CUDACC_VER_MAJOR__) && __CUDACC_VER_MAJOR__ < 11
    // These compilers take a constexpr constructor for an initialiser, which __shared__ forbids.
    __device__ complex() : _M_re(), _M_im() {}
#else
    __device__ constexpr complex() : _M_re(), _M_im() {}
#endif
    __device__ constexpr complex(T re, T im = T()) : _M_re(re), _M_im(im) {}
    template <class U>
    __device__ constexpr complex(const complex<U>& z) : _M_re(T(z._M_re)), _M_im(T(z._M_im)) {}
    // As templates, these leave the type trivially copyable.
    template <class U>
    __device__ complex(const volatile complex<U>& z) : _M_re(T(z._M_re)), _M_im(T(z._M_im)) {}
    template <class U> __device__ void operator=(complex<U> z) volatile {
        _M_re = T(z._M_re);
        _M_im = T(z._M_im);
    }
    template <class U> __device__ complex& operator=(complex<U> z) {
        return *this = complex(T(z._M_re), T(z._M_im));
    }

    __device__ constexpr T real() const { return _M_re; }
    __device__ constexpr T imag() const { return _M_im; }
    __device__ void real(T re) { _M_re = re; }
    __device__ void imag(T im) { _M_im = im; }

    template <class U> __device__ complex& operator+=(U z) { return *this = *this + z; }
    template <class U> __device__ void operator+=(U z) volatile { *this = *this + z; }
    template <class U> __device__ complex& operator-=(const U& z) { return *this = *this - z; }
    template <class U> __device__ complex& operator*=(const U& z) { return *this = *this * z; }
    template <class U> __device__ complex& operator/=(const U& z) { return *this = *this / z; }
};

namespace detail {
// A parameter of this type takes no part in deduction, so `2 * z` and `z / 0.5` compile.
template <class T> using Real = typename complex<T>::value_type;
template <class A, class B> using Wider = complex<decltype(A() + B())>;
} // namespace detail

template <class T> __device__ T real(complex<T> z) { return z._M_re; }
template <class T> __device__ T imag(complex<T> z) { return z._M_im; }
template <class T> __device__ T abs(complex<T> z) { return ::hypot(z._M_re, z._M_im); }
template <class T> __device__ T arg(complex<T> z) { return ::atan2(z._M_im, z._M_re); }
template <class T> __device__ T norm(complex<T> z) { return z._M_re * z._M_re + z._M_im * z._M_im; }
template <class T> __device__ complex<T> conj(complex<T> z) { return {z._M_re, -z._M_im}; }
template <class T> __device__ complex<T> polar(T length, detail::Real<T> angle = 0) {
    return {length * ::cos(angle), length * ::sin(angle)};
}

template <class T> __device__ complex<T> operator+(complex<T> z) { return z; }
template <class T> __device__ complex<T> operator-(complex<T> z) { return {-z._M_re, -z._M_im}; }

template <class A, class B> __device__ detail::Wider<A, B> operator+(complex<A> z, complex<B> w) {
    return {z._M_re + w._M_re, z._M_im + w._M_im};
}
template <class T> __device__ complex<T> operator+(complex<T> z, detail::Real<T> x) {
    return {z._M_re + x, z._M_im};
}
template <class T> __device__ complex<T> operator+(detail::Real<T> x, complex<T> z) {
    return z + x;
}

template <class A, class B> __device__ detail::Wider<A, B> operator-(complex<A> z, complex<B> w) {
    return {z._M_re - w._M_re, z._M_im - w._M_im};
}
template <class T> __device__ complex<T> operator-(complex<T> z, detail::Real<T> x) {
    return {z._M_re - x, z._M_im};
}
template <class T> __device__ complex<T> operator-(detail::Real<T> x, complex<T> z) {
    return {x - z._M_re, -z._M_im};
}

template <class A, class B> __device__ detail::Wider<A, B> operator*(complex<A> z, complex<B> w) {
    return {z._M_re * w._M_re - z._M_im * w._M_im, z._M_re * w._M_im + z._M_im * w._M_re};
}
template <class T> __device__ complex<T> operator*(complex<T> z, detail::Real<T> x) {
    return {z._M_re * x, z._M_im * x};
}
template <class T> __device__ complex<T> operator*(detail::Real<T> x, complex<T> z) {
    return z * x;
}

// Smith's method, which does not overflow where the divisor's norm would.
template <class A, class B> __device__ detail::Wider<A, B> operator/(complex<A> z, complex<B> w) {
    const detail::Wider<A, B> divisor = w;
    const auto c = divisor._M_re;
    const auto d = divisor._M_im;
    if (d == 0) return {z._M_re / c, z._M_im / c};
    if (::fabs(c) >= ::fabs(d)) {
        const auto ratio = d / c;
        const auto scale = c + d * ratio;
        return {(z._M_re + z._M_im * ratio) / scale, (z._M_im - z._M_re * ratio) / scale};
    }
    const auto ratio = c / d;
    const auto scale = c * ratio + d;
    return {(z._M_re * ratio + z._M_im) / scale, (z._M_im * ratio - z._M_re) / scale};
}
template <class T> __device__ complex<T> operator/(complex<T> z, detail::Real<T> x) {
    return {z._M_re / x, z._M_im / x};
}
template <class T> __device__ complex<T> operator/(detail::Real<T> x, complex<T> z) {
    return complex<T>(x) / z;
}

template <class A, class B> __device__ bool operator==(complex<A> z, complex<B> w) {
    return z._M_re == w._M_re && z._M_im == w._M_im;
}
template <class T> __device__ bool operator==(complex<T> z, detail::Real<T> x) {
    return z._M_re == x && z._M_im == 0;
}
template <class T> __device__ bool operator==(detail::Real<T> x, complex<T> z) { return z == x; }
template <class A, class B> __device__ bool operator!=(complex<A> z, complex<B> w) {
    return !(z == w);
}
template <class T> __device__ bool operator!=(complex<T> z, detail::Real<T> x) { return !(z == x); }
template <class T> __device__ bool operator!=(detail::Real<T> x, complex<T> z) { return !(z == x); }

template <class T> __device__ complex<T> exp(complex<T> z) {
    const T length = ::exp(z._M_re);
    return z._M_im == 0 ? complex<T>(length, z._M_im) : polar(length, z._M_im);
}
template <class T> __device__ complex<T> log(complex<T> z) { return {::log(abs(z)), arg(z)}; }
template <class T> __device__ complex<T> log10(complex<T> z) {
    return {::log10(abs(z)), arg(z) * T(0.43429448190325182765)};
}

// The larger part comes from a sum and the smaller from it, so that nothing cancels.
template <class T> __device__ complex<T> sqrt(complex<T> z) {
    if (z == 0) return {0, z._M_im};
    const T larger = ::sqrt(abs(z) / 2 + ::fabs(z._M_re) / 2);
    const T smaller = ::fabs(z._M_im) / (2 * larger);
    if (z._M_re >= 0) return {larger, ::copysign(smaller, z._M_im)};
    return {smaller, ::copysign(larger, z._M_im)};
}

namespace detail {
template <class T> __device__ complex<T> times_i(complex<T> z) { return {-z._M_im, z._M_re}; }
template <class T> __device__ complex<T> over_i(complex<T> z) { return {z._M_im, -z._M_re}; }

template <class T> __device__ complex<T> power(complex<T> base, complex<T> exponent) {
    const T whole = exponent._M_re;
    // Small whole powers are multiplied out, which keeps i squared exactly real.
    if (exponent._M_im == 0 && whole == ::floor(whole) && ::fabs(whole) <= 100) {
        complex<T> product = 1;
        for (int bits = int(::fabs(whole)); bits != 0; bits /= 2, base *= base) {
            if (bits % 2 != 0) product *= base;
        }
        return whole < 0 ? 1 / product : product;
    }
    return base == 0 && whole > 0 ? complex<T>() : exp(exponent * log(base));
}
} // namespace detail

template <class A, class B> __device__ detail::Wider<A, B> pow(complex<A> z, complex<B> w) {
    return detail::power<decltype(A() + B())>(z, w);
}
template <class T> __device__ complex<T> pow(complex<T> z, detail::Real<T> x) {
    return detail::power<T>(z, x);
}
template <class T> __device__ complex<T> pow(detail::Real<T> x, complex<T> z) {
    return detail::power<T>(x, z);
}

template <class T> __device__ complex<T> sinh(complex<T> z) {
    return {::sinh(z._M_re) * ::cos(z._M_im), ::cosh(z._M_re) * ::sin(z._M_im)};
}
template <class T> __device__ complex<T> cosh(complex<T> z) {
    return {::cosh(z._M_re) * ::cos(z._M_im), ::sinh(z._M_re) * ::sin(z._M_im)};
}
// Kahan's form, which stays accurate near the poles.
template <class T> __device__ complex<T> tanh(complex<T> z) {
    if (::fabs(z._M_re) > 20) {
        const T decay = ::exp(-2 * ::fabs(z._M_re));
        return {::copysign(T(1), z._M_re), 2 * ::sin(2 * z._M_im) * decay};
    }
    const T t = ::tan(z._M_im);
    const T s = ::sinh(z._M_re);
    const T secant_squared = 1 + t * t;
    const T scale = 1 + secant_squared * s * s;
    return {secant_squared * s * ::cosh(z._M_re) / scale, t / scale};
}
template <class T> __device__ complex<T> sin(complex<T> z) {
    return detail::over_i(sinh(detail::times_i(z)));
}
template <class T> __device__ complex<T> cos(complex<T> z) { return cosh(detail::times_i(z)); }
template <class T> __device__ complex<T> tan(complex<T> z) {
    return detail::over_i(tanh(detail::times_i(z)));
}

template <class T> __device__ complex<T> asin(complex<T> z) {
    const complex<T> below = sqrt(1 - z);
    const complex<T> above = sqrt(1 + z);
    return {::atan2(z._M_re, real(below * above)), ::asinh(imag(conj(below) * above))};
}
template <class T> __device__ complex<T> acos(complex<T> z) {
    const complex<T> below = sqrt(1 - z);
    const complex<T> above = sqrt(1 + z);
    return {2 * ::atan2(below._M_re, above._M_re), ::asinh(imag(conj(above) * below))};
}
template <class T> __device__ complex<T> atan(complex<T> z) {
    const complex<T> turned = detail::times_i(z);
    return detail::over_i(log(1 + turned) - log(1 - turned)) / 2;
}

} // namespace pycuda
} // extern "C++"
