# Threads, fibers, a timer, garbage, a stack overflow and a child.
# Loading it on first use would be a race between the threads.
require "digest/sha2"
require "json"
require "timeout"

threads = (1..3).map do |n|
  Thread.new { Digest::SHA256.hexdigest((1..20_000).map { |i| { n => i.to_s } }.to_json) }
end
puts threads.map(&:value)

squares = Enumerator.new { |out| (1..).each { |i| out << i * i } }
puts Array.new(1000) { squares.next }.sum

begin
  Timeout.timeout(0.02) { loop { [].dup } }
rescue Timeout::Error
  puts "interrupted"
end

def descend = descend + 1
begin
  descend
rescue SystemStackError
  puts "too deep"
end

GC.start
$stdout.flush
Process.wait(fork { puts "child" })
puts $?.exitstatus
