// What a generated Program is made of: the points at which a thread evaluates it, and a Reader or a
// Writer for each operand. See map/program_source.cpp.
#pragma once

#include "backends/gpu/kernels/common.h"
#include "backends/gpu/kernels/program_arguments.h"
#include "kernels/functors.h"

namespace isthmus::kernels {

// One item: the channels at its first element, and which of its elements exist.
template <class Index, int kChannels>
struct Point {
  Index at[kChannels];
  Int32 first, end;

  ISTHMUS_INLINE bool holds(int element) const { return first <= element && element < end; }
  ISTHMUS_INLINE bool is_empty() const { return first >= end; }
};

template <class T, int kSize>
struct Vec {
  using Element = T;
  static constexpr int kCount = kSize;
  T at[kSize];
};

template <class Args, int kCount>
using Points = Vec<Point<typename Args::Index, Args::kChannels>, kCount>;
template <class Args, int kCount>
using Indices = Vec<typename Args::Index, kCount>;

// Points whose memory the kernel will not use again, so that the cache may drop it first.
template <class AnyPoints>
struct LastUse : AnyPoints {};
template <class AnyPoints>
constexpr bool kIsLastUse = false;
template <class AnyPoints>
constexpr bool kIsLastUse<LastUse<AnyPoints>> = true;

// Adds to each point the offsets of a flat index into a list of axes.
template <class Args, class AnyPoints, class AnyIndices>
ISTHMUS_INLINE void advance(const Args& arguments, AxisList list, AnyIndices indices,
                            AnyPoints& points) {
  using Index = typename Args::Index;
#pragma unroll 1
  for (int axis = list.first; axis < list.end - 1; ++axis) {
#pragma unroll
    for (int i = 0; i < AnyPoints::kCount; ++i) {
      const Index index = indices.at[i];
      indices.at[i] =
          quotient<Index>(index, arguments.axes[axis].multiplier, arguments.axes[axis].shift);
      const Index digit = index - indices.at[i] * arguments.axes[axis].count;
#pragma unroll
      for (int channel = 0; channel < Args::kChannels; ++channel)
        points.at[i].at[channel] += digit * arguments.axes[axis].strides[channel];
    }
  }
#pragma unroll
  for (int i = 0; i < AnyPoints::kCount; ++i) {
#pragma unroll
    for (int channel = 0; channel < Args::kChannels; ++channel)
      points.at[i].at[channel] += indices.at[i] * arguments.axes[list.end - 1].strides[channel];
  }
}

// Sets which elements of an item exist. It ends with its row, unless rows are whole vectors.
template <int kVector, bool kRagged = true, class Args, class AnyPoint>
ISTHMUS_INLINE void bound(const Args& arguments, bool exists, AnyPoint& point) {
  using Index = typename Args::Index;
  const Index left =
      kVector == 1 || !kRagged ? kVector : Index(arguments.columns) - point.at[Args::kColumn];
  point.first = 0;
  point.end = !exists ? 0 : left < kVector ? Int32(left) : kVector;
}

// A constant, from its words of the arguments.
template <class T>
ISTHMUS_INLINE T unpack(UInt64 low, UInt64 high = 0) {
  return bit_cast<T, Vec<UInt64, 2>>({{low, high}});
}

// `convert`, except that a NaN may lose its sign and payload, which take time to keep in a half.
template <class To, class From>
ISTHMUS_INLINE To convert_number(From x) {
#ifdef ISTHMUS_CONVERTS_WORDS
  constexpr bool kIsNarrowInteger =
      kSame<From, Int8> || kSame<From, UInt8> || kSame<From, Int16> || kSame<From, UInt16>;
  if constexpr (kIsNarrowInteger && kSame<To, float>) return word_to_float(x);
#endif
#ifdef ISTHMUS_NATIVE_BFLOAT16
  if constexpr (kSame<From, float> && kSame<To, BFloat16>) return native_narrow_to_bfloat16(x);
#endif
#ifdef ISTHMUS_NATIVE_FLOAT16
  if constexpr (kSame<From, Float16> && kSame<To, float>)
    return native_widen(x);
  else if constexpr (kSame<From, float> && kSame<To, Float16>)
    return native_narrow(x);
  else
#endif
    return convert<To, From>(x);
}

// For Add, Subtract and Multiply.
template <class Functor>
ISTHMUS_INLINE Float16 in_float16(Float16 a, Float16 b) {
#ifdef ISTHMUS_FLOAT16_ARITHMETIC
  if constexpr (kSame<Functor, Multiply>) return native_multiply(a, b);
  return kSame<Functor, Add> ? native_add(a, b) : native_subtract(a, b);
#else
  return convert_number<Float16, float>(
      Functor()(convert_number<float, Float16>(a), convert_number<float, Float16>(b)));
#endif
}

// The kBytes that start `shift` bytes into two words.
template <int kBytes>
ISTHMUS_INLINE Vec<UInt32, kBytes / 4> shifted(Word<kBytes> low, Word<kBytes> high, Int32 shift) {
  constexpr int kWords = kBytes / 4;
  auto both = bit_cast<Vec<UInt32, 2 * kWords>, Vec<Word<kBytes>, 2>>({{low, high}});
  if constexpr (kWords == 4) {
#pragma unroll
    for (int i = 0; i < 6; ++i) both.at[i] = shift & 8 ? both.at[i + 2] : both.at[i];
  }
#pragma unroll
  for (int i = 0; i <= kWords; ++i) both.at[i] = shift & 4 ? both.at[i + 1] : both.at[i];
  Vec<UInt32, kWords> result;
#pragma unroll
  for (int i = 0; i < kWords; ++i)
    result.at[i] = select_bytes(both.at[i], both.at[i + 1], 0x3210 + 0x1111 * (shift & 3));
  return result;
}

// Extracts one element of a word. The compiler's own code for a byte takes up to three
// instructions.
template <class T, int kBytes>
ISTHMUS_INLINE T element_of(Word<kBytes> word, int index) {
  if constexpr (sizeof(T) == 1 && kBytes >= 4) {
    const UInt32 four = bit_cast<Vec<UInt32, kBytes / 4>, Word<kBytes>>(word).at[index / 4];
    return bit_cast<T, UInt8>(UInt8(select_bytes(four, 0, 0x4440 + index % 4)));
  } else {
    return bit_cast<Vec<T, kBytes / sizeof(T)>, Word<kBytes>>(word).at[index];
  }
}

// Loads one input. A word may hold bytes outside the array, but always holds some inside it, so
// reading it cannot fault. Elements that do not exist get arbitrary values.
template <class T, Pattern kPattern, int kChannel, int kVector, int kItems>
struct Reader {
  static constexpr bool kReadsWords =
      kPattern == Pattern::Aligned || kPattern == Pattern::Shifted ||
      kPattern == Pattern::Transposed || kPattern == Pattern::Interleaved;
  static constexpr int kBytes = sizeof(T) * (kReadsWords ? kVector : 1);

  ISTHMUS_GLOBAL const char* data;
  Int64 origin;
  Vec<T, kVector> values[kItems];
  Word<kBytes> words[kItems][kReadsWords ? 2 : kVector];
  Int32 shifts[kItems];

  ISTHMUS_INLINE static Word<kBytes> load_if(bool wanted, ISTHMUS_GLOBAL const char* address) {
    return wanted ? load<Word<kBytes>>(address) : Word<kBytes>{};
  }

  ISTHMUS_INLINE ISTHMUS_GLOBAL const char* address_of(Int64 offset) const {
    return data + offset * Int64(sizeof(T));
  }

  template <int kFirst = 0, int kEnd = kItems, class Args, class AnyPoints>
  ISTHMUS_INLINE void fetch(const Args& arguments, const AnyPoints& points) {
    using Index = typename Args::Index;
    const Index step = arguments.step[kChannel];
#pragma unroll
    for (int item = kFirst; item < kEnd; ++item) {
      const Point<Index, Args::kChannels> point = points.at[item];
      const Index offset = point.at[kChannel];
      if constexpr (kPattern == Pattern::Aligned && kIsLastUse<AnyPoints>) {
        words[item][0] =
            point.is_empty() ? Word<kBytes>{} : load_last<Word<kBytes>>(address_of(offset));
      } else if constexpr (kPattern == Pattern::Aligned || kPattern == Pattern::Same) {
        words[item][0] = load_if(!point.is_empty(), address_of(offset));
      } else if constexpr (kPattern == Pattern::Shifted) {
        const auto shift = shifts[item] = Int32(UInt64(address_of(offset)) % kBytes);
        const Int32 in_first = (kBytes - shift) / Int32(sizeof(T));
        ISTHMUS_GLOBAL const char* start = address_of(offset) - shift;
        words[item][0] = load_if(!point.is_empty() && point.first < in_first, start);
        words[item][1] = load_if(!point.is_empty() && point.end > in_first, start + kBytes);
      } else if constexpr (kPattern == Pattern::Transposed) {
        words[item][0] =
            load_if(points.at[0].holds(item), address_of(points.at[0].at[kChannel] + item * step));
      } else if constexpr (kPattern == Pattern::Interleaved) {
        words[item][0] = load_if(points.at[0].holds(item * kVector / kItems),
                                 address_of(points.at[0].at[kChannel]) + item * kBytes);
      } else {
#pragma unroll
        for (int element = 0; element < kVector; ++element) {
          if constexpr (kPattern == Pattern::Offset)
            values[item].at[element] = origin + (offset + element * step);
          else
            words[item][element] =
                load_if(point.holds(element), address_of(offset + element * step));
        }
      }
    }
  }

  // Unpacks the fetched words. That waits for them, so it is separate from `fetch`: all the inputs'
  // loads start first.
  template <int kFirst = 0, int kEnd = kItems>
  ISTHMUS_INLINE void open() {
    using Values = Vec<T, kVector>;
#pragma unroll
    for (int item = kFirst; item < kEnd; ++item) {
      if constexpr (kPattern == Pattern::Aligned) {
        values[item] = bit_cast<Values, Word<kBytes>>(words[item][0]);
      } else if constexpr (kPattern == Pattern::Shifted) {
        values[item] =
            bit_cast<Values>(shifted<kBytes>(words[item][0], words[item][1], shifts[item]));
      } else if constexpr (kPattern != Pattern::Offset) {
#pragma unroll
        for (int element = 0; element < kVector; ++element) {
          if constexpr (kPattern == Pattern::Transposed)
            values[item].at[element] = bit_cast<Values, Word<kBytes>>(words[element][0]).at[item];
          else if constexpr (kPattern == Pattern::Interleaved)
            values[item].at[element] = element_of<T, kBytes>(
                words[(element * kItems + item) / kVector][0], (element * kItems + item) % kVector);
          else
            values[item].at[element] =
                bit_cast<T, Word<kBytes>>(words[item][kPattern == Pattern::Same ? 0 : element]);
        }
      }
    }
  }
};

template <class T, Pattern kPattern, int kChannel, int kVector, int kItems>
struct Writer {
  static constexpr int kPerWord =
      kVector * sizeof(T) > kVectorBytes ? kVectorBytes / sizeof(T) : kVector;

  ISTHMUS_GLOBAL char* data;
  Vec<T, kVector> values[kItems];

  template <bool kIsLast = false, class Args, class AnyPoint>
  ISTHMUS_INLINE void write_item(const Args& arguments, AnyPoint point, int item) {
    ISTHMUS_GLOBAL char* start = data + point.at[kChannel] * Int64(sizeof(T));
    if (kPattern == Pattern::Aligned && point.first == 0 && point.end == kVector) {
      using Words = Vec<Word<kPerWord * sizeof(T)>, kVector / kPerWord>;
      const auto words = bit_cast<Words, Vec<T, kVector>>(values[item]);
#pragma unroll
      for (int i = 0; i < Words::kCount; ++i) {
        if constexpr (kIsLast)
          store_last(start + i * kVectorBytes, words.at[i]);
        else
          store(start + i * kVectorBytes, words.at[i]);
      }
    } else if (!point.is_empty()) {
      const Int64 step = kPattern == Pattern::Aligned ? 1 : arguments.step[kChannel];
#pragma unroll
      for (int element = 0; element < kVector; ++element)
        if (point.holds(element))
          store<T>(start + element * step * Int64(sizeof(T)), values[item].at[element]);
    }
  }

  template <int kFirst = 0, int kEnd = kItems, class Args, class AnyPoints>
  ISTHMUS_INLINE void write(const Args& arguments, const AnyPoints& points) {
#pragma unroll
    for (int item = kFirst; item < kEnd; ++item)
      write_item<kIsLastUse<AnyPoints>>(arguments, points.at[item], item);
  }

  template <class AnyPoints>
  ISTHMUS_INLINE void write_first(const AnyPoints& points) {
    store<T>(data + points.at[0].at[kChannel] * Int64(sizeof(T)), values[0].at[0]);
  }
};

}  // namespace isthmus::kernels
