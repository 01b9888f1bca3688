// Classes, templates and a lambda, inlined into one another.
#include <algorithm>
#include <vector>

namespace shapes
{
template <typename T> struct Box {
	std::vector<T> sides;

	__attribute__((noinline)) T longest(T floor) const
	{
		T best = floor;

		std::for_each(sides.begin(), sides.end(),
			      [&](T side) { best = std::max(best, side); });
		return best;
	}
};
} // namespace shapes

int main(int argc, char **)
{
	return shapes::Box<int>{{argc, 2}}.longest(argc) - 2;
}
