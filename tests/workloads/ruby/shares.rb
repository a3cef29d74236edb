# shares.rb SECONDS: prints the CPU seconds that each of three methods took.
require "json"
require_relative "common"

class Shares
  def heavy = spin(rand(100_000..200_000))
  def medium = rand(20_000..40_000).times { |i| i * i % 7 }
  def light = Array.new(rand(2000..4000)) { |i| (i * 7919 % 1009).to_s }.sort
end

shares = Shares.new
seconds = { heavy: 0, medium: 0, light: 0 }
stop = cpu_seconds + Float(ARGV[0])
while cpu_seconds < stop
  seconds.each_key do |name|
    start = cpu_seconds
    shares.send(name)
    seconds[name] += cpu_seconds - start
  end
end
warn JSON.generate(seconds.transform_keys { |name| "Shares##{name}" })
