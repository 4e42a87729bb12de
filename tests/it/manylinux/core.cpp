// Calls much that old systems' libstdc++ lacks, and hands C++ objects to another library.
#include <charconv>
#include <condition_variable>
#include <filesystem>
#include <iostream>
#include <memory_resource>
#include <sstream>
#include <thread>

std::string describe(std::ostream &out, double number) {
    std::condition_variable never;
    std::mutex mutex;
    std::unique_lock lock(mutex);
    never.wait(lock, [] { return true; });
    std::jthread([&] { out << number << ' ' << std::filesystem::path("/a/b.c").extension(); }).join();
    char digits[9];
    return std::string(digits, std::to_chars(digits, digits + 9, number).ptr) + " is long enough for the heap";
}

void fail(int kind) {
    if (kind == 0) throw std::out_of_range("own");
    if (kind == 1) std::filesystem::file_size("/no/such");
    std::istringstream text("x");
    text.exceptions(std::ios::failbit);
    text >> kind;
}

void *standard_output() { return &std::cout; }

std::pmr::memory_resource *default_resource() { return std::pmr::get_default_resource(); }

std::error_code missing_file() {
    std::error_code code;
    (void)std::filesystem::file_size("/no/such", code);
    return code;
}
