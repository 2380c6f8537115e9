// Arguments that the sample game does not have.
#include <string>
#include <vector>

struct Node { int value; Node *next; };
struct Span { int count; float *data; };
struct Mixed { char tag; short marks[2]; struct { float x, y; } at; };

extern "C" {
void count_up(Node *node) { for (; node; node = node->next) node->value++; }
void swap_next_two(Node *head) {
    Node *first = head->next, *second = first->next;
    first->next = second->next, second->next = first, head->next = second;
}
void halve(Span span) { for (int n = 0; n < span.count; n++) span.data[n] /= 2; }
float total(Mixed it) { return it.tag + 10 * it.marks[1] + it.at.y; }
unsigned long long successor(unsigned long long n) { return n + 1; }
int apply(int (*function)(int), int n) { return function(n); }
int units(const wchar_t *text) { int n = 0; while (n < 4 && text[n]) n++; return n; }
int cut(char *text) { int n = 0; while (text[n]) n++; return text[n / 2] = 0, n; }
}

std::string doubled(std::string text) { return text + text; }
void push(std::vector<int> &all, int n) { all.push_back(n); }

struct Dog {
    Dog(int age);
    virtual int legs() const;
    int age;
};
Dog::Dog(int age) : age(age) {}
int Dog::legs() const { return age < 15 ? 4 : 3; }
