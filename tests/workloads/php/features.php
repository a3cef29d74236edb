<?php
// features.php SECONDS: spends its time below each kind of call that PHP has.
namespace Shop;

require __DIR__ . '/common.php';

const TURNS = 200000;

class Cart
{
    public function total() { return spin(TURNS); }
    public static function create() { return spin(TURNS); }
    public function sorted() { return array_map(function ($n) { return spin($n); }, [TURNS]); }
    public function __get($name) { return spin(TURNS); }
    public function __call($name, $arguments) { return spin(TURNS); }
}

class Receipt
{
    public function __destruct() { spin(TURNS); }
}

function inner() { yield spin(TURNS); yield spin(TURNS); }
function middle() { yield from inner(); }
function outer() { yield from middle(); }
function iterate() { foreach (outer() as $value); }

function in_fiber() { spin(TURNS); \Fiber::suspend(); spin(TURNS); }
function fibers()
{
    $fiber = new \Fiber(in_fiber::class);
    $fiber->start();
    $fiber->resume();
}

function größe() { return spin(TURNS); }
function includes() { require __DIR__ . '/included.php'; }
function evaluates() { eval('spin(Shop\TURNS);'); }
function digests() { return array_map('md5', [str_repeat('x', 1000000)]); }
function recurses($depth) { return $depth ? array_map(recurses::class, [$depth - 1]) : spin(TURNS); }
function drops() { $receipt = new Receipt; }

$cart = new Cart;
$anonymous = new class { public function run() { return spin(TURNS); } };
while (has_time()) {
    $cart->total();
    Cart::create();
    $cart->sorted();
    $cart->missing;
    $cart->missing();
    $anonymous->run();
    iterate();
    if (PHP_VERSION_ID >= 80100) fibers();
    größe();
    includes();
    evaluates();
    digests();
    recurses(100);
    array_map(drops::class, [1]);
}
