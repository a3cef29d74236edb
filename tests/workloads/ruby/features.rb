# features.rb SECONDS: spends that long in each kind of frame.
require "zlib"
require_relative "common"
require_relative "shop/cart"

TURN = Float(ARGV[0])

def in_thread = burn(TURN)
def in_fiber = burn(TURN)
def in_enumerator = burn(TURN)
def in_child = burn(TURN)
def after_compaction = burn(TURN)
def prunes = { key: 1 }.delete_if { burn(TURN) }
def nests(depth) = depth.zero? ? burn(TURN) : [1].each { nests(depth - 1) }

def without_lock
  text = Random.bytes(1 << 18)
  stop = cpu_seconds + TURN
  Zlib::Deflate.deflate(text) while cpu_seconds < stop
end

cart = Shop::Cart.new
cart.total
cart.tax
cart + 1
cart.größe
cart.renamed
cart.generated
cart.matches
cart.recovers
cart.evaluates
cart.escapes.call
Shop::Cart.load
Shop::Taxed.rate
prunes
Class.new { def nameless = burn(TURN) }.new.nameless
def cart.own = burn(TURN)
cart.own
class Opened
  burn(TURN)
end

[Thread.new { without_lock }, Thread.new { in_thread }].each(&:join)
Fiber.new { in_fiber }.resume
Enumerator.new { |values| values << in_enumerator }.next
Process.wait(fork { in_child })
nests(60)
GC.verify_compaction_references(toward: :empty)
after_compaction
