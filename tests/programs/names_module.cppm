// Classes that are attached to a C++20 module, which their mangled names include.
export module geo.shapes;

export namespace geo {
struct Shape { virtual int area() const; long id = 1; };
struct Named { virtual int same(const Shape&) const; };
struct Circle : Shape, Named { int area() const override; int same(const Shape&) const override; };

int Shape::area() const { return 0; }
int Named::same(const Shape&) const { return 0; }
int Circle::area() const { return 3; }
int Circle::same(const Shape&) const { return 1; }
}
