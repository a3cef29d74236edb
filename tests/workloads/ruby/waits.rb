# waits.rb: one thread sleeps in turns, one waits from the start, and one computes.
require_relative "common"

def naps = loop { sleep 0.02 }
def waits_for_work = Queue.new.pop
def computes = loop { spin(10_000) && sleep(0.001) }

threads = [Thread.new { naps }, Thread.new { waits_for_work }]
Thread.pass until threads.all?(&:stop?)
puts "ready"
$stdout.flush
computes
