"""Prices trees and schedules, in time and memory."""
