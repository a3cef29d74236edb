# Each thread waits for good in its own way, and is named after the reason.
require "socket"

def start(reason)
  Thread.new do
    Thread.current.name = reason
    yield
  end
end

mutex = Mutex.new.lock
near, _far = UNIXSocket.pair
start("lock 1") { mutex.synchronize {} }
sleeper = start("sleep 1") { sleep 600 }
start("network 1") { near.read(1) }
start("child 1") { sleeper.join }
start("idle 1") { Queue.new.pop }
start("idle 2") { TCPServer.new("127.0.0.1", 0).accept }
sleep 0.2
puts "warm"
$stdout.flush
$stdin.read
